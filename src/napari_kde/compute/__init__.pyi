from .engine.settings import settings as settings
from .filters.bilateral import bilateral as bilateral
from .filters.conditional_mean import conditional_mean as conditional_mean
from .filters.mean_shift import mean_shift as mean_shift
from .filters.neighborhood import neighborhood as neighborhood
from .filters.binomial import binomial as binomial
from .filters.box import box as box
from .filters.convolve import convolve as convolve
