# lazy_loader reads this file, and accepts only relative imports.
# ruff: noqa: TID252
from . import bases as bases
from . import claims as claims
from . import datasets as datasets
from . import kernels as kernels
from . import testing as testing
from .analytic import tools as tools
from .analytic.fit import Fit as Fit
from .api.compare import compare as compare
from .api.derive import Derivation as Derivation
from .api.derive import derive as derive
from .api.rank import rank_models as rank_models
from .api.suite import compare_many as compare_many
from .api.suite import run_suite as run_suite
from .api.verify import verify as verify
from .calibration import calibrate as calibrate
from .catalogue import fit as fit
from .catalogue import fit_stream as fit_stream
from .catalogue import pymc_model as pymc_model
from .core.data import Data as Data
from .core.errors import InputError as InputError
from .core.errors import NoClosedFormError as NoClosedFormError
from .core.settings import EmpiricalBayes as EmpiricalBayes
from .core.settings import Flat as Flat
from .core.settings import Gaussian as Gaussian
from .core.settings import GaussianProcess as GaussianProcess
from .core.settings import GPrior as GPrior
from .core.settings import Hierarchical as Hierarchical
from .core.settings import Lasso as Lasso
from .core.settings import Mixed as Mixed
from .core.settings import MultiOutput as MultiOutput
from .core.settings import NormalGamma as NormalGamma
from .core.settings import Reference as Reference
from .core.settings import SemiConjugate as SemiConjugate
from .core.settings import Variant as Variant
from .integrations.arviz_export import to_datatree as to_datatree
from .integrations.scikit_learn import Regressor as Regressor
from .io.reading import read as read
from .marking.exercise import Exercise as Exercise
from .marking.exercises import EXERCISES as EXERCISES
from .marking.submissions import mark as mark
from .reports import lessons as lessons
from .results.result import Result as Result
from .results.result import ResultSet as ResultSet
from .storage import load as load

__version__: str
