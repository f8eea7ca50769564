pwa3 = pwa4 = None
