"""Small trees, taught by a forest and a booster."""
