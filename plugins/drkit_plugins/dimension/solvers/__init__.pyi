from .statistics import compute_gamma_correction as compute_gamma_correction
from .statistics import compute_geodesics as compute_geodesics
from .statistics import compute_tree_length as compute_tree_length
from .statistics import find_halving_radius as find_halving_radius
