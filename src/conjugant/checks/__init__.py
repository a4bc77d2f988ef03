"""The checks behind every verdict. They take arrays, and know no variant."""
