"""A model as plain data: its schema, its trees and its output rule."""
