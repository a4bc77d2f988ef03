"""Models of the same targets, side by side. Only the public interface of a fit is used."""
