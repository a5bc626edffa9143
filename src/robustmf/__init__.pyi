from . import datasets as datasets
from . import metrics as metrics
from . import plot as plot
from ._backends.cluster import on_cluster as on_cluster
from ._estimators.babf import BABF as BABF
from ._estimators.boolean_mf import BooleanMF as BooleanMF
from ._estimators.brmf import BRMF as BRMF
from ._estimators.brmf import MBRMF as MBRMF
from ._estimators.brpca import BRPCA as BRPCA
from ._estimators.decolor import DECOLOR as DECOLOR
from ._estimators.pcp import PCP as PCP
from ._estimators.pcp import SPCP as SPCP
from ._estimators.prmf import PRMF as PRMF
from ._estimators.robust_pca import RobustPCA as RobustPCA
from ._estimators.saving import load as load
from ._estimators.vblr import VBLR as VBLR
from .image.restore import restore_image as restore_image
from .image.stack import separate_images as separate_images
from .video.events import find_events as find_events
from .video.live import BackgroundSubtractor as BackgroundSubtractor
from .video.separate import separate_video as separate_video
from .video.stream import separate_stream as separate_stream

__version__: str
