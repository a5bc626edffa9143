from . import datasets as datasets
from . import metrics as metrics
from . import plot as plot
from ._boolean.babf import BABF as BABF
from ._boolean.boolean_mf import BooleanMF as BooleanMF
from ._engine.backends.cluster import on_cluster as on_cluster
from ._files.saving import load as load
from ._image.restore.restore import restore_image as restore_image
from ._image.stack import separate_images as separate_images
from ._lowrank.brmf.estimator import BRMF as BRMF
from ._lowrank.brmf.estimator import MBRMF as MBRMF
from ._lowrank.brpca.estimator import BRPCA as BRPCA
from ._lowrank.decolor.estimator import DECOLOR as DECOLOR
from ._lowrank.prmf.estimator import PRMF as PRMF
from ._lowrank.pursuit.estimator import PCP as PCP
from ._lowrank.pursuit.estimator import SPCP as SPCP
from ._lowrank.robust_pca.estimator import RobustPCA as RobustPCA
from ._lowrank.vblr.estimator import VBLR as VBLR
from ._video.events import find_events as find_events
from ._video.live import BackgroundSubtractor as BackgroundSubtractor
from ._video.separate import separate_video as separate_video
from ._video.stream import separate_stream as separate_stream

__version__: str
