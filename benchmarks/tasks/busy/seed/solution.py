import time

end = time.process_time() + 1
while time.process_time() < end:
    pass
print(1)
