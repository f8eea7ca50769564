volterra2 = volterra3 = None
