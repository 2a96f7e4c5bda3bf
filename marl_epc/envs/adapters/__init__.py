"""Adapters that give environments from PettingZoo, Gymnasium, JaxMARL and VMAS one batched
interface. They only pass data on; `marl_epc.envs.reader` decides what it means."""
