# Keeps 512 seats free across the fleet. Agones removes only servers that are ready, so empty.
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: tickring
spec:
  fleetName: tickring
  policy:
    type: Counter
    counter:
      key: players
      bufferSize: 512
      minCapacity: 2048
      maxCapacity: 102400
  sync:
    type: FixedInterval
    fixedInterval:
      seconds: 10
