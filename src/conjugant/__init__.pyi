# lazy_loader reads this file, and accepts only relative imports.
# ruff: noqa: TID252
from . import bases as bases
from . import datasets as datasets
from . import kernels as kernels
from . import testing as testing
from .analytic import tools as tools
from .analytic.fit import Fit as Fit
from .calibration import calibrate as calibrate
from .catalogue import fit as fit
from .catalogue import fit_stream as fit_stream
from .catalogue import pymc_model as pymc_model
from .comparison import compare as compare
from .data import Data as Data
from .errors import InputError as InputError
from .errors import NoClosedFormError as NoClosedFormError
from .estimator import Regressor as Regressor
from .export import to_datatree as to_datatree
from .reading import read as read
from .reports import lessons as lessons
from .result import Result as Result
from .result import ResultSet as ResultSet
from .selection import rank_models as rank_models
from .settings import EmpiricalBayes as EmpiricalBayes
from .settings import Flat as Flat
from .settings import Gaussian as Gaussian
from .settings import GaussianProcess as GaussianProcess
from .settings import GPrior as GPrior
from .settings import Hierarchical as Hierarchical
from .settings import Lasso as Lasso
from .settings import MultiOutput as MultiOutput
from .settings import NormalGamma as NormalGamma
from .settings import Reference as Reference
from .settings import SemiConjugate as SemiConjugate
from .storage import load as load
from .suite import compare_many as compare_many
from .suite import run_suite as run_suite
from .verification import verify as verify

__version__: str
