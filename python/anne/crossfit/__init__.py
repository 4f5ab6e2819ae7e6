"""Base models, cross-fitted: each row is predicted by a model that did not train on it.

N is the number of rows, d that of features, C that of classes and M that of models fitted at once.
"""
