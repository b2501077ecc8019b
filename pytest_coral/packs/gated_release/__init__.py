"""The generator of the gated release pack. Its fixed files are in templates/gated_release."""
