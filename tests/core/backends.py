"""Every back end of this machine behind one face: NumPy in, NumPy out."""

import os
from unittest import mock

import anne_core


class Simd:
    def __init__(self, name):
        self.name = name

    def __getattr__(self, kernel):
        function = getattr(anne_core, kernel)

        def call(*arguments, **options):
            with mock.patch.dict(os.environ, ANNE_SIMD=self.name):
                return function(*arguments, **options)

        return call


def available():
    return [Simd(name) for name in anne_core.build_info()["available_simd"]]
