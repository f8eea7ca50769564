name: psoi
