from .ocean import AnnealingSampler as AnnealingSampler
from .ocean import GibbsSampler as GibbsSampler
