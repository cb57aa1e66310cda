from .pairwise import paired_distances as paired_distances
from .pairwise import pairwise_distances as pairwise_distances
