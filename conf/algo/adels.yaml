name: adels
