print("about a hundred")
