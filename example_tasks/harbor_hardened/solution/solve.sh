#!/bin/bash
cat > /app/slug.py <<'END'
import re


def slugify(title):
    return "-".join(re.findall("[A-Za-z0-9]+", title)).lower()
END
