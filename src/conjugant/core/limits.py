"""The sizes past which Conjugant refuses at once, before it allocates."""

from dataclasses import dataclass

from conjugant.core.errors import InputError


@dataclass(frozen=True)
class Limit:
    what: str
    most: int
    remedy: str

    def enforce(self, amount: int, subject: str = "This") -> None:
        if amount > self.most:
            raise InputError(
                f"{subject} needs {amount:,} {self.what}, over the limit of {self.most:,}: "
                f"{self.remedy}."
            )


DESIGN_CELLS = Limit(
    "design cells (rows times columns)", 500_000_000, "fit it in chunks with conjugant.fit_stream"
)
WEIGHTS = Limit("weights", 5_000, "use fewer columns")
CATEGORIES = Limit("categories", 1_000, "leave the column out if it is an ID, or group its values")
SHARED_EFFECTS = Limit("effects outside the largest grouping", 5_000, "use fewer groups")
INTEGRATED_GROUPS = Limit("groups", 2_000, "use REML, which is as good with so many")
JOINT_ROWS = Limit("rows in one covariance matrix", 10_000, "use fewer rows at a time")
GP_ROWS = Limit("Gaussian process rows", 10_000, "use a basis with the gaussian variant")
GP_COMPARED_ROWS = Limit("Gaussian process rows", 3_000, "use conjugant fit, which does not sample")
GP_SAMPLED_ROWS = Limit("sampled latent values", 500, "use fewer rows")
AVERAGED_TERMS = Limit("optional terms", 25, "use fewer, or the ard variant")
SAMPLED_TERMS = Limit("sampled indicators", 15, "use conjugant fit, which does not sample")
SAMPLED_WEIGHTS = Limit("sampled weights", 500, "use conjugant fit, which does not sample")
DRAWS = Limit("draws (all chains, tuning included)", 5_000_000, "ask for fewer draws or chains")
DRAW_CELLS = Limit("stored values (draws times variables)", 100_000_000, "ask for fewer draws")
FILE_BYTES = Limit("bytes of text or workbook", 2_000_000_000, "save it as Parquet, or in parts")
SHEET_CELLS = Limit("sheet cells", 50_000_000, "delete stray far-off cells, or save it as CSV")
SIMULATIONS = Limit("simulations", 1_000_000, "ask for fewer")
RANKS = Limit("ranks (simulations times quantities)", 20_000_000, "ask for fewer simulations")
DERIVED_VARIABLES = Limit("named variables", 50, "declare those that are alike as one array")
DERIVED_OPERATIONS = Limit("operations", 3_000, "replace loops in Python by arrays")
DERIVED_ENTRIES = Limit("coupled normal entries", 2_000, "derive it at a smaller size")
DERIVED_WORK = Limit(
    "free entries times free and observed ones", 250_000_000, "derive it at a smaller size"
)
COUPLED_LABELS = Limit("coupled labels", 300, "derive it at a smaller size")
LABEL_VALUES = Limit("values of a label", 2_000, "derive it at a smaller size")
