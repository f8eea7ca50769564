from torchident.models.base import Model


class Volterra(Model):
    pass
