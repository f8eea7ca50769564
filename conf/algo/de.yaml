name: de
