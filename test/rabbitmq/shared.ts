import { useRabbitMQ } from '../servers/rabbitmq.js';
export const server = () => useRabbitMQ({ management: true });
