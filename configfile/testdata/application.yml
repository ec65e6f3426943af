server:
  port: 8080
spring:
  kafka:
    bootstrap-servers: kafka.example.com:9092
    consumer:
      group-id: billing
    producer:
      batch-size: 64KB
      properties:
        linger.ms: 20
