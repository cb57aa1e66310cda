from .group_lasso import GroupLasso as GroupLasso
from .kernel_ridge import solve_validated_ridge as solve_validated_ridge
from .label_propagation import propagate_labels as propagate_labels
from .regularization_path import cross_validate_alpha as cross_validate_alpha
from .regularization_path import solve_along_path as solve_along_path
from .within_class_scatter import WithinClassScatter as WithinClassScatter
