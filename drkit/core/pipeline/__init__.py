"""The steps from the user's input to scores and a model."""
