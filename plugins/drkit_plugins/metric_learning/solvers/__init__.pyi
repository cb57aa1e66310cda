from .losses import LossKernel as LossKernel
from .losses import compute_mean_loss as compute_mean_loss
from .losses import find_class_bounds as find_class_bounds
from .losses import sum_lmnn_loss as sum_lmnn_loss
from .losses import sum_mcml_loss as sum_mcml_loss
from .losses import sum_nca_loss as sum_nca_loss
from .training_set import TrainingSet as TrainingSet
