"""What a job thinks and in which order. Nothing here touches Celery, SQL or the network."""
