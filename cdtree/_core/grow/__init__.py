"""The builder of exact trees."""
