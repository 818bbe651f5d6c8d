from .errors import FileError as FileError
from .errors import GreycardError as GreycardError
from .files.camera import Camera as Camera
from .files.priors import read_prior as read_prior
from .files.priors import write_prior as write_prior
from .inference.combine.known_lights import Classification as Classification
from .inference.estimate import Estimate as Estimate
from .spectral.objects import ObjectPrior as ObjectPrior
from .spectral.spectra import Spectra as Spectra
from .workflows.balance import balance as balance
from .workflows.batch.files import balance_files as balance_files
from .workflows.batch.files import estimate_files as estimate_files
from .workflows.calibrate import calibrate as calibrate
from .workflows.classify import classify as classify
from .workflows.estimate import estimate as estimate
from .workflows.sequence import Tracker as Tracker
from .workflows.sequence import estimate_sequence as estimate_sequence
from .workflows.shoot import estimate_shoot as estimate_shoot
from .workflows.sidecar import write_sidecars as write_sidecars
from .workflows.spectrum.recover import Recovery as Recovery
from .workflows.spectrum.recover import recover as recover
from .workflows.spectrum.recover_photo import recover_photo as recover_photo

__version__: str
