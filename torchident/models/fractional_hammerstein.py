from torchident.models.base import Model


class FractionalHammerstein(Model):
    pass
