"""A model as SQL, ONNX or C. Each follows the routing rule of `cdtree._tree.tree.Tree`, and approximates nothing."""
