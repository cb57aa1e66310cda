from .burer_monteiro import solve_mvu as solve_mvu
from .conformal import solve_conformal_program as solve_conformal_program
from .edges import Edges as Edges
from .penalized import refine_points as refine_points
from .penalized import solve_penalized_program as solve_penalized_program
from .preconditioned_lbfgs import Preconditioner as Preconditioner
from .reconstruction import build_landmark_preconditioner as build_landmark_preconditioner
from .solution import Solution as Solution
