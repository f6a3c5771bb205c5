"""The workload on DBOS and LangGraph. All but `driver` runs in their own environment."""
