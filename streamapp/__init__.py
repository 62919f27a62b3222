"""Learn, live, what to recommend when tastes shift and audiences come in bursts."""
