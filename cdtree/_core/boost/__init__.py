"""Gradient boosting: trees grown from histograms of rounded gradients."""
