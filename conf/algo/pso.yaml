name: pso
