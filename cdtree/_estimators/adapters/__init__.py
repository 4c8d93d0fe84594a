"""A fitted tree in the forms that other libraries expect: scikit-learn's and SHAP's."""
