"""What the methods that visit a few rows at a time share: sgd, svrg, saga and sdca."""
