print(100)
raise SystemExit(1)
