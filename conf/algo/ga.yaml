name: ga
