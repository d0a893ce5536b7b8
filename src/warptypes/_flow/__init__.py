"""The convergence analysis. It sees a bare skeleton, and knows neither the IR nor mypy."""
