"""A released import path."""

from pytest_coral.formats.packs.run import PackRun

Run = PackRun
