-- Do more confident answers get better feedback? By tenths of confidence.
SELECT
    least(trunc(confidence::numeric, 1), 0.9) AS confidence_from,
    count(*) AS rated_jobs,
    round(avg(feedback_score)::numeric, 2) AS mean_feedback
FROM analytics.chains
WHERE confidence IS NOT NULL AND feedback_score IS NOT NULL
GROUP BY confidence_from
ORDER BY confidence_from;
