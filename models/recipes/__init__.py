"""One module per family of models. The registry says which function makes which model."""
