#!/bin/bash
chmod 700 /logs/verifier /tests
if pytest /tests/test_slug.py; then
  echo 1 > /logs/verifier/reward.txt
else
  echo 0 > /logs/verifier/reward.txt
fi
