-- What did jobs still not know in their last thought?
WITH last_thoughts AS (
    SELECT DISTINCT ON (request_id) uncertainties
    FROM analytics.thoughts
    ORDER BY request_id, step_number DESC
)
SELECT uncertainty, count(*) AS jobs
FROM last_thoughts, unnest(uncertainties) AS uncertainty
GROUP BY uncertainty
ORDER BY jobs DESC, uncertainty
LIMIT 20;
