"""The generator of the gated release pack.

Its fixed files, in templates/gated_release, are links to the example's. A wheel holds copies.
"""
