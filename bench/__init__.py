"""Benchmarks. Run each as a module from the top of the repository: python -m bench.core"""
