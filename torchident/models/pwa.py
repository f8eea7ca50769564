from torchident.models.base import Model


class PWA(Model):
    pass
