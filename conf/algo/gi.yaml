name: gi
