"""The console's routes, one module for each subject."""
