"""The schemas of experiments and trainings, and loading them."""

from wxlens.experiment.schema import Experiment, ModelForecast, StoredForecast, load_demo, load_experiment
from wxlens.experiment.training import Training, load_training

__all__ = ["Experiment", "ModelForecast", "StoredForecast", "Training", "load_demo", "load_experiment", "load_training"]
