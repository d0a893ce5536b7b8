from .terms import FALSE


class Handoffs:
    exist = False

    def __init__(self, *a):
        pass

    def orders(self, *a):
        return FALSE
